ALTER TABLE workflow_counts ADD COLUMN handled bigint NOT NULL DEFAULT 0;
ALTER TABLE workflow_counts ADD COLUMN most_handled bigint NOT NULL DEFAULT 0;
