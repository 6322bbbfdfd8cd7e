"""Pictures of the workspace, for /undo and for the notice of what a side changed."""
