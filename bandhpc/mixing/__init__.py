"""Several models as one: by their precision, or by weights that are learnt."""
