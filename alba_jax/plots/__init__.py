"""Pictures of fits and posteriors."""
