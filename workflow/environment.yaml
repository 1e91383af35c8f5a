# An interpreter for machines whose own is too old or too new:
#   conda env create -f workflow/environment.yaml && conda activate proteinang && pip install .
# Rules always run the installation of proteinang that started Snakemake.
name: proteinang
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.15
  - pip
