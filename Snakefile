from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"
include: "workflow/rules/sources.smk"
include: "workflow/rules/analysis.smk"
include: "workflow/rules/reports.smk"


# Names every result, since Snakemake remakes a missing file only if something asks for it.
rule all:
    default_target: True
    input:
        rules.index.output,
        expand([*rules.report.input, *rules.report.output], family=RUN.families),
    message:
        "Every result is in place."


onstart:
    RUN.begin(families_with_jobs())


onsuccess:
    logger.info(f"Open {RESULTS / run_files.INDEX}")


onerror:
    RUN.fail()
