"""Text for terminals, spreadsheets and pages, with whatever comes from a user escaped."""
