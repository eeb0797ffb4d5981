"""The public calls: they check, convert and delegate."""
