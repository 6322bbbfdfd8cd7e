"""Black-box benchmarks, and the scripted model that the tests share."""
