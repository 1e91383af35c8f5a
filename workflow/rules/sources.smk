# From a family's source to its residue tables.


# List what the config names: files, identifiers, a sheet or a family's accession.
rule members:
    output:
        FAMILY / listing.LISTED,
        summary_path(FAMILY, "members"),
    log:
        FAMILY / "logs/members.log",
    localrule: True  # compute nodes often have no network
    conda:
        ENVIRONMENT
    params:
        folder=folder,
        depends_on=settings_and_code("members"),
    shell:
        "proteinang stage members -- {params.folder:q} > {log:q} 2>&1"


# Download what the cache lacks, and divide the files into batches.
checkpoint fetch:
    input:
        rules.members.output,
    output:
        FAMILY / listing.FETCHED,
    log:
        FAMILY / "logs/fetch.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        folder=folder,
        depends_on=settings_and_code("fetch"),
    shell:
        "proteinang stage fetch -- {params.folder:q} > {log:q} 2>&1"


# Parse a batch. Its name is a digest of its files, so other batches' changes leave it alone.
rule extract:
    input:
        ancient(FAMILY / listing.FETCHED),
    output:
        listing.batch_residues(FAMILY, "{batch}"),
        listing.batch_failures(FAMILY, "{batch}"),
    log:
        FAMILY / "logs/extract/{batch}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=scaled(1000, 30, megabytes_in_batch, most=4000),
        runtime=scaled(5, 0.02, megabytes_in_batch),
    params:
        folder=folder,
        depends_on=settings_and_code("extract"),
    shell:
        "proteinang stage extract --batch {wildcards.batch} -- {params.folder:q} > {log:q} 2>&1"
