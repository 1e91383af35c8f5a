# From a family's source to its residue tables.


# List what the config names: files, identifiers, a sheet or a family's accession.
rule members:
    output:
        outputs("members"),
    log:
        FAMILY / "logs/members.log",
    localrule: True  # compute nodes often have no network
    params:
        settings_and_code("members"),
    run:
        RUN.job(rule, wildcards, log)


# Download what the cache lacks, and divide the files into batches.
checkpoint fetch:
    input:
        inputs("fetch"),
    output:
        outputs("fetch"),
    log:
        FAMILY / "logs/fetch.log",
    localrule: True
    params:
        settings_and_code("fetch"),
    run:
        RUN.job(rule, wildcards, log)


# Parse a batch. Its name is a digest of its files, so other batches' changes leave it alone.
rule extract:
    input:
        ancient(inputs("extract")),
    output:
        listing.batch_residues(FAMILY, "{batch}"),
        listing.batch_failures(FAMILY, "{batch}"),
    log:
        FAMILY / "logs/extract/{batch}.log",
    group:
        "extract"
    resources:
        mem_mb=scaled(1000, 30, megabytes_in_batch, most=4000),
        runtime=scaled(5, 0.02, megabytes_in_batch),
    params:
        settings_and_code("extract"),
    run:
        RUN.job(rule, wildcards, log)
