"""A command that must name its nodes no longer follows its parent, whose file it needs as well."""

BACKUP = """
database: postgresql://db.example.org/state
jobs:
  shop: {schedule: "@daily", command: dump, expect_file: /shop, nodes: %s}
  crm: {schedule: "@daily", command: dump, expect_file: /crm, nodes: a}
  copy: {after: shop, needs: crm, command: copy, nodes: a}
"""


def test_the_parent_must_name_its_nodes_too(errors, read):
    assert "jobs.copy.needs: shop may write its expect_file on another node" in errors(BACKUP % "null")
    assert read(BACKUP % "a")
