site_name: routing-client
strict: true
exclude_docs: |
  generate.py
  __pycache__/
hooks: [docs/generate.py]
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions: [pymdownx.superfences, tables, toc: {permalink: true, toc_depth: 3}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., adapters, history]
          options:
            preload_modules: [routing_adapters, routing_history]
            docstring_options: {warn_missing_types: false}
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - Home: index.md
  - tutorial.md
  - Build:
      - client.md
      - tools.md
      - history.md
      - switching.md
      - hooks.md
      - web.md
      - cli.md
      - configuration.md
  - Connect models: [adapters.md, litellm.md, local-models.md, custom-adapters.md]
  - Choose who answers: [failover.md, pools.md, cascades.md, routing.md, curated-answers.md, intents.md, colang.md]
  - Use it from other code:
      - gateway.md
      - integrations/common.md
      - integrations/openai-sdk.md
      - integrations/openai-agents.md
      - integrations/pydantic-ai.md
      - integrations/langchain.md
      - integrations/agent-framework.md
  - Operate: [production.md, new-model.md, guarantees.md, observability.md, performance.md]
  - Reference: [reference/api.md, reference/command.md, reference/config.md, architecture.md]
