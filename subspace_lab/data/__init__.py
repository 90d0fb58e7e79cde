"""The table and its transformations. Nothing here touches a file."""
