//! What a collector and a backfill learn of a real cluster's accounts and reservations.
