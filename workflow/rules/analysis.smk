# From residue tables to a family's results.


# Choose the members, align them and weight them.
rule align:
    input:
        FAMILY / listing.FETCHED,
        batches,
    output:
        FAMILY / align.ALIGNMENT,
        results_of("align", align),
    log:
        FAMILY / "logs/align.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=MEMORY,
        runtime=MINUTES,
    params:
        folder=folder,
        depends_on=settings_and_code("align"),
    shell:
        "proteinang stage align -- {params.folder:q} > {log:q} 2>&1"


# BAT and Bookstein coordinates, mean form and orientations.
rule form:
    input:
        rules.align.output,
    output:
        results_of("form", form),
    log:
        FAMILY / "logs/form.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=MEMORY,
        runtime=MINUTES,
    params:
        folder=folder,
        depends_on=settings_and_code("form"),
    shell:
        "proteinang stage form -- {params.folder:q} > {log:q} 2>&1"


# Position models, couplings, contrasts and outliers.
rule fit:
    input:
        rules.align.output,
    output:
        FAMILY / "model.json",
        results_of("fit", fit),
    log:
        FAMILY / "logs/fit.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=MEMORY,
        runtime=MINUTES,
    params:
        folder=folder,
        depends_on=settings_and_code("fit"),
    shell:
        "proteinang stage fit -- {params.folder:q} > {log:q} 2>&1"


# Wrapped-normal parameters, and rates where there is a clock.
rule diffuse:
    input:
        rules.fit.output,
    output:
        FAMILY / diffuse.HOMOLOGUE_MODEL,
        results_of("diffuse", diffuse),
    log:
        FAMILY / "logs/diffuse.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=MEMORY,
        runtime=MINUTES,
    params:
        folder=folder,
        depends_on=settings_and_code("diffuse"),
    shell:
        "proteinang stage diffuse -- {params.folder:q} > {log:q} 2>&1"
