"""Model APIs. Byway's own items are converted only here, at the edge."""
