"""Text for terminals, spreadsheets and pages, in which a user's words stay words."""
