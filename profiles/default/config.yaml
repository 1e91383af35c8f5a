# Snakemake finds this profile by itself, and adds it to any other.
keep-going: true  # one failed family does not stop the others
rerun-incomplete: true
nolock: true  # the workflow takes its own lock, which a killed run does not leave behind
scheduler: greedy  # the default solves an integer program before each job
max-checksum-file-size: 0  # dates suffice, and hashing each job's inputs is slow
scheduler-subsample: 20  # weighing every waiting job before each start is slow with many families
