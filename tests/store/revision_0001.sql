-- A database of revision 0001, in SQL that SQLite and PostgreSQL both read. Never change it: users have such files.
CREATE TABLE alembic_version (
    version_num VARCHAR(32) NOT NULL,
    CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO alembic_version VALUES
    ('0001');
CREATE TABLE runs (
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    dataset TEXT NOT NULL,
    learner TEXT NOT NULL,
    seed BIGINT NOT NULL,
    tasks INTEGER NOT NULL,
    settings JSON NOT NULL,
    methods JSON NOT NULL,
    error TEXT,
    CONSTRAINT pk_runs PRIMARY KEY (id)
);
INSERT INTO runs VALUES
    ('der-1-1', 'continual', 'cifar10', 'der', 1, 3, '{"training.lr": 0.1}', '{"learner:der": "1"}', NULL),
    ('wa-1-1', 'continual', 'cifar10', 'wa', 1, 3, '{"training.lr": 0.1}', '{"learner:wa": "1"}', 'It ran out of memory.'),
    ('lwf-1-1', 'continual', 'cifar10', 'lwf', 1, 3, '{"training.lr": 0.1}', '{"learner:lwf": "1"}', NULL);
CREATE TABLE progress (
    run_id TEXT NOT NULL,
    trained_tasks INTEGER NOT NULL,
    device TEXT NOT NULL,
    precision TEXT NOT NULL,
    versions JSON NOT NULL,
    started TEXT NOT NULL,
    finished TEXT,
    train_seconds DOUBLE PRECISION NOT NULL,
    train_images BIGINT NOT NULL,
    weights JSON NOT NULL,
    CONSTRAINT pk_progress PRIMARY KEY (run_id),
    CONSTRAINT fk_progress_run_id FOREIGN KEY(run_id) REFERENCES runs (id)
);
INSERT INTO progress VALUES
    ('der-1-1', 3, 'cpu', 'float32', '{"torch": "2"}', '2026-01-01T00:00:00+00:00', NULL, 75.0, 1099511627776, '["a", "b", "c"]'),
    ('wa-1-1', 1, 'cpu', 'float32', '{"torch": "2"}', '2026-01-01T00:00:00+00:00', NULL, 75.0, 1099511627776, '["a"]');
CREATE TABLE evaluations (
    id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    settings JSON NOT NULL,
    sets JSON NOT NULL,
    caveats JSON NOT NULL,
    CONSTRAINT pk_evaluations PRIMARY KEY (id),
    CONSTRAINT fk_evaluations_run_id FOREIGN KEY(run_id) REFERENCES runs (id)
);
INSERT INTO evaluations VALUES
    ('der-1-1/test', 'der-1-1', '{"calibration.memory": 200}', '[{"name": "tin", "role": "near", "size": 9, "listed": 9, "official": null, "fingerprint": "f"}, {"name": "mnist", "role": "far", "size": 9, "listed": 9, "official": null, "fingerprint": "f"}]', '["made up: \u03b1"]'),
    ('wa-1-1/test', 'wa-1-1', '{"calibration.memory": 200}', '[{"name": "tin", "role": "near", "size": 9, "listed": 9, "official": null, "fingerprint": "f"}, {"name": "mnist", "role": "far", "size": 9, "listed": 9, "official": null, "fingerprint": "f"}]', '["made up: \u03b1"]'),
    ('lwf-1-1/test', 'lwf-1-1', '{"calibration.memory": 200}', '[{"name": "tin", "role": "near", "size": 9, "listed": 9, "official": null, "fingerprint": "f"}, {"name": "mnist", "role": "far", "size": 9, "listed": 9, "official": null, "fingerprint": "f"}]', '["made up: \u03b1"]');
CREATE TABLE evaluation_steps (
    evaluation_id TEXT NOT NULL,
    checkpoint INTEGER NOT NULL,
    facts JSON NOT NULL,
    seconds DOUBLE PRECISION NOT NULL,
    CONSTRAINT pk_evaluation_steps PRIMARY KEY (evaluation_id, checkpoint),
    CONSTRAINT fk_evaluation_steps_evaluation_id FOREIGN KEY(evaluation_id) REFERENCES evaluations (id)
);
INSERT INTO evaluation_steps VALUES
    ('der-1-1/test', 0, '{"weights": "a"}', 0.5),
    ('der-1-1/test', 1, '{"weights": "b"}', 0.5),
    ('der-1-1/test', 2, '{"weights": "c"}', 0.5),
    ('wa-1-1/test', 0, '{"weights": "a"}', 0.5);
CREATE TABLE scores (
    id TEXT NOT NULL,
    evaluation_id TEXT NOT NULL,
    calibrator TEXT NOT NULL,
    settings JSON NOT NULL,
    version TEXT NOT NULL,
    caveats JSON NOT NULL,
    error TEXT,
    CONSTRAINT pk_scores PRIMARY KEY (id),
    CONSTRAINT fk_scores_evaluation_id FOREIGN KEY(evaluation_id) REFERENCES evaluations (id)
);
INSERT INTO scores VALUES
    ('der-1-1/energy', 'der-1-1/test', 'energy', '{"calibrator.margin": 0.5}', '1', '[]', NULL),
    ('wa-1-1/energy', 'wa-1-1/test', 'energy', '{"calibrator.margin": 0.5}', '1', '[]', NULL),
    ('lwf-1-1/energy', 'lwf-1-1/test', 'energy', '{"calibrator.margin": 0.5}', '1', '[]', NULL);
CREATE TABLE score_steps (
    score_id TEXT NOT NULL,
    checkpoint INTEGER NOT NULL,
    facts JSON NOT NULL,
    CONSTRAINT pk_score_steps PRIMARY KEY (score_id, checkpoint),
    CONSTRAINT fk_score_steps_score_id FOREIGN KEY(score_id) REFERENCES scores (id)
);
INSERT INTO score_steps VALUES
    ('der-1-1/energy', 0, '{"weights": "a"}'),
    ('der-1-1/energy', 1, '{"weights": "b"}'),
    ('der-1-1/energy', 2, '{"weights": "c"}'),
    ('wa-1-1/energy', 0, '{"weights": "a"}');
CREATE TABLE cells (
    score_id TEXT NOT NULL,
    checkpoint INTEGER NOT NULL,
    ood_set TEXT NOT NULL,
    task INTEGER NOT NULL,
    auroc DOUBLE PRECISION NOT NULL,
    fpr95 DOUBLE PRECISION NOT NULL,
    aupr_in DOUBLE PRECISION NOT NULL,
    aupr_out DOUBLE PRECISION NOT NULL,
    CONSTRAINT pk_cells PRIMARY KEY (score_id, checkpoint, ood_set, task),
    CONSTRAINT fk_cells_score_id FOREIGN KEY(score_id) REFERENCES scores (id)
);
INSERT INTO cells VALUES
    ('der-1-1/energy', 0, 'mnist', 0, 97.0, 0.30000000000000004, 33.333333333333336, 0.0),
    ('der-1-1/energy', 0, 'tin', 0, 97.0, 0.30000000000000004, 33.333333333333336, 0.0),
    ('der-1-1/energy', 1, 'mnist', 0, 98.0, 0.30000000000000004, 33.333333333333336, 0.0),
    ('der-1-1/energy', 1, 'mnist', 1, 98.0, 0.30000000000000004, 33.333333333333336, 1.0),
    ('der-1-1/energy', 1, 'tin', 0, 98.0, 0.30000000000000004, 33.333333333333336, 0.0),
    ('der-1-1/energy', 1, 'tin', 1, 98.0, 0.30000000000000004, 33.333333333333336, 1.0),
    ('der-1-1/energy', 2, 'mnist', 0, 99.0, 0.30000000000000004, 33.333333333333336, 0.0),
    ('der-1-1/energy', 2, 'mnist', 1, 99.0, 0.30000000000000004, 33.333333333333336, 1.0),
    ('der-1-1/energy', 2, 'mnist', 2, 99.0, 0.30000000000000004, 33.333333333333336, 2.0),
    ('der-1-1/energy', 2, 'tin', 0, 99.0, 0.30000000000000004, 33.333333333333336, 0.0),
    ('der-1-1/energy', 2, 'tin', 1, 99.0, 0.30000000000000004, 33.333333333333336, 1.0),
    ('der-1-1/energy', 2, 'tin', 2, 99.0, 0.30000000000000004, 33.333333333333336, 2.0),
    ('wa-1-1/energy', 0, 'mnist', 0, 97.0, 0.30000000000000004, 33.333333333333336, 0.0),
    ('wa-1-1/energy', 0, 'tin', 0, 97.0, 0.30000000000000004, 33.333333333333336, 0.0);
CREATE TABLE memberships (
    suite TEXT NOT NULL,
    score_id TEXT NOT NULL,
    CONSTRAINT pk_memberships PRIMARY KEY (suite, score_id),
    CONSTRAINT fk_memberships_score_id FOREIGN KEY(score_id) REFERENCES scores (id)
);
INSERT INTO memberships VALUES
    ('main', 'der-1-1/energy'),
    ('main', 'wa-1-1/energy'),
    ('main', 'lwf-1-1/energy');
CREATE TABLE methods (
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    CONSTRAINT pk_methods PRIMARY KEY (name)
);
INSERT INTO methods VALUES
    ('learner:der', '1'),
    ('calibrator:energy', '1'),
    ('learner:wa', '1'),
    ('learner:lwf', '2');
