"""What every engine shares: the contracts, the criteria for smoothness, and the search."""
