"""The result of a run, and what is made from it: explanations, events, exports, reports and saved files."""
