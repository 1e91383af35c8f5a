# The example. Every key is described in README.md, beside this file.
output: results

families:
  serine_proteases:
    members: config/example/serine_proteases/members.tsv
    reference: 1A0J_A

  tetraloops:
    structures: [config/example/tetraloops]

  mir20b_nmr:
    structures: ["config/example/2n82.pdb.gz:A"]

  peptide:
    topology: config/example/peptide/peptide.pdb
    trajectories: [config/example/peptide/run*.xtc]
