from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"


# A report for each family, and their index.
rule all:
    default_target: True
    input:
        RESULTS / "index.html",


include: "workflow/rules/sources.smk"
include: "workflow/rules/analysis.smk"
include: "workflow/rules/reports.smk"


onstart:
    RUN.begin(families_with_jobs())


onerror:
    RUN.fail()
