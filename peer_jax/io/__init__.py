"""Users' own files, read as they were saved: tables, photos and arrays."""
