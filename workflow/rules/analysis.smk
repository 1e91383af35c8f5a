# From residue tables to pages: a rule for each stage that proteinang/config/stages.py declares.

for stage in ANALYSES:

    rule:
        name:
            stage
        input:
            inputs(stage),
        output:
            outputs(stage),
        log:
            FAMILY / "logs" / (stage + ".log"),
        group:
            "analyse"  # on a cluster, a family's stages are one submission
        resources:
            mem_mb=scaled(1000, 30, most=4000),
            runtime=scaled(5, 0.1),
        params:
            settings_and_code(stage),
        run:
            RUN.job(rule, wildcards, log)


# The page that compares the families. After a failed job, `onerror` writes it.
rule index:
    input:
        expand(FAMILY / run_files.REPORT, family=RUN.families),
    output:
        RESULTS / run_files.INDEX,
        touch(RESULTS / run_files.COMPLETE),
    log:
        RESULTS / run_files.INDEX_LOG,
    localrule: True
    params:
        code_digest("index"),
    run:
        RUN.job(rule, wildcards, log)
