"""Reads what calamine does not report from a workbook's XML: number formats, formulas and the sheet's extent."""
