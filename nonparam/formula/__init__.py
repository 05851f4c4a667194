"""From formula text and a data frame to terms bound to numeric rows."""
