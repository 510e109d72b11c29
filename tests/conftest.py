import os

from hypothesis import HealthCheck, settings

# Seeded and quick by default. HYPOTHESIS_PROFILE=thorough draws fresh examples, and many more.
common = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", derandomize=True, max_examples=40, **common)
settings.register_profile("thorough", derandomize=False, max_examples=400, **common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
