-- It rises with every entry committed, rewrites included, so it is no count of what is stored.
ALTER TABLE trees RENAME COLUMN entries TO version;
