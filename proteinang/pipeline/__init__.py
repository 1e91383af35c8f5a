"""What the Snakemake workflow needs from Python, beside the stages themselves."""
