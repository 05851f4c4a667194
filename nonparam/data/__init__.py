"""The caller's data as clean rows: columns, variables, order and ties, and checks of arguments."""
