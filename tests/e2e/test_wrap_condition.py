"""A default `only_if` is about the wrapped command, so it sees what that will see."""


def test_the_condition_has_the_callers_folder_and_variables(site):
    site.write(defaults={"cwd": "/", "only_if": f"pwd >{site.folder}/asked; env >>{site.folder}/asked"})
    site.cli("wrap", "a", "--", "sh", "-c", f"pwd >{site.folder}/ran; env >>{site.folder}/ran")
    asked, ran = site.lines("asked"), site.lines("ran")
    assert asked[0] == ran[0] != "/"
    assert {line.partition("=")[0] for line in ran} <= {line.partition("=")[0] for line in asked}
