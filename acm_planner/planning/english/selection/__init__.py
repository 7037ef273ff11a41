"""Which capabilities serve which requests, and which of the goal's values could suit their inputs."""
