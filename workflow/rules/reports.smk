# From results to pages.


# One page for a family.
rule report:
    input:
        rules.members.output,
        rules.align.output,
        rules.form.output,
        rules.fit.output,
        rules.diffuse.output,
    output:
        FAMILY / "report.html",
    log:
        FAMILY / "logs/report.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=MEMORY,
        runtime=MINUTES,
    params:
        folder=folder,
        depends_on=settings_and_code("report"),
    shell:
        "proteinang stage report -- {params.folder:q} > {log:q} 2>&1"


# The page that compares the families. After a failed job, `onerror` writes it.
rule index:
    input:
        expand(FAMILY / "report.html", family=RUN.families),
    output:
        RESULTS / "index.html",
        touch(RESULTS / run_files.COMPLETE),
    log:
        RESULTS / "index.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        folder=lambda wildcards: RESULTS,
        depends_on=code_digest("index"),
    shell:
        "proteinang stage index -- {params.folder:q} > {log:q} 2>&1"
