from hypothesis import HealthCheck, settings

# Seeded, so that CI always runs the same examples. `--hypothesis-profile=explore` draws new ones.
_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("seeded", derandomize=True, max_examples=120, **_COMMON)
settings.register_profile("explore", max_examples=1500, **_COMMON)
settings.load_profile("seeded")
