site_name: jaxrl
strict: true
use_directory_urls: false
exclude_docs: "*.py"
hooks: [docs/hooks.py]
validation: {anchors: warn, omitted_files: warn, unrecognized_links: warn}
theme: readthedocs
markdown_extensions: [pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            extensions: [docs/defaults.py]
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_toc_entry: false
            show_source: false
nav:
  - index.md
  - The library: [envs.md, learners.md, ppo.md, runs.md, files.md, adapters.md]
  - RICE-N: [rice.md, rice-learning.md, rice-analysis.md, rice-negotiation.md, rice-coalitions.md, rice-models.md]
  - Order execution: [saoe.md, saoe-data.md, saoe-costs.md, saoe-env.md, saoe-qlib.md]
  - Bridge: [bidding.md, bridge.md, bridge-files.md]
  - TD learning: [nexting.md, td.md, td-off-policy.md, td-control.md]
  - Fronts and robots: [pgmorl.md, multi-objective-envs.md, robots.md, physics.md]
  - Speed: [benchmarks.md, accelerators.md]
  - Reference:
      - reference/commands.md
      - reference/core.md
      - reference/learners.md
      - reference/td.md
      - reference/rice.md
      - reference/saoe.md
      - reference/bridge.md
      - reference/envs.md
  - contributing.md
