-- Run before a user's own query, on a store that is open read-only.
SET TimeZone = {zone};
SET enable_external_access = false;
SET lock_configuration = true;
