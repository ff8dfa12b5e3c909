"""What users install and copy: the package, the workflow, the compose file and the notebook."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.command import PROGRAM
from tests.doubles.traces import ago, traffic
from tests.servers import program

ROOT = Path(__file__).parents[1]


def run(*command, cwd=ROOT, env=None):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def clone_without_links(home):
    """The checkout as git writes it on Windows, where each link is a file that holds a path."""
    source, clone = home / "source", home / "clone"
    unwanted = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, source, symlinks=True, ignore=unwanted)
    who = ("-c", "user.name=test", "-c", "user.email=test@example.test")
    for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run("git", *who, *step, cwd=source)
    run("git", "clone", "-c", "core.symlinks=false", source, clone)
    assert (clone / "src/shadowscore/scorer").is_file()
    return source, clone


def test_a_checkout_imports_a_new_file_at_once_with_or_without_links(tmp_path):
    code = "from shadowscore import Case; import shadowscore.scorer.new as new; print(new.__file__)"
    for checkout in clone_without_links(tmp_path):
        (checkout / "scorer/new.py").touch()
        found = run(sys.executable, "-c", code, cwd=tmp_path, env={"PYTHONPATH": f"{checkout}/src"})
        assert Path(found.strip()).samefile(checkout / "scorer/new.py")


@pytest.mark.timeout(600)
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_outside_the_checkout_it_runs_the_job(project, langfuse, judge, origin):
    uv, home = program("uv", Path(sys.executable).parent), project.folder
    source, clone = clone_without_links(home)
    wanted = f"git+{source.as_uri()}"
    if origin == "wheel":
        # The wheel is built from the source distribution.
        run(uv, "build", "--out-dir", home, clone)
        (wanted,) = home.glob("*.whl")
    run(uv, "venv", "--python", sys.executable, home / "env")
    run(uv, "pip", "install", "--python", home / "env", "-c", ROOT / "constraints.txt", wanted)
    shutil.rmtree(source)
    shutil.rmtree(clone)
    (installed,) = (home / "env").glob("lib/*/site-packages/shadowscore")
    for folder in ("cli", "dashboards", "demo", "integrations", "ledger", "scorer", "workers"):
        ours, theirs = (
            {file.relative_to(top) for file in (top / folder).rglob("*.*") if file.suffix != ".pyc"}
            for top in (ROOT, installed)
        )
        assert ours == theirs
    project.settings('[sampling]\nrate = 1\n[judge]\nmodel = "gpt-4.1"\ndaily_budget_usd = 5')
    langfuse.add(traffic(5, ago(minutes=30), ago(minutes=10)))
    env = project.env | {"PYTHONPATH": ""}
    out = run(home / "env/bin/shadowscore", "run", "--once", "--json", cwd=home, env=env)
    assert '"scored": 5' in out
    assert {"overlap", "support", "rubric.clarity"} <= {
        s["name"] for s in langfuse.scores.stored.values()
    }


def test_actionlint_accepts_the_workflow():
    assert run(program("actionlint"), ROOT / "examples" / "quality-gate.yml") == ""


def test_the_compose_file_is_valid(tmp_path):
    shutil.copy(ROOT / "compose.yaml", tmp_path)
    (tmp_path / ".env").write_text("POSTGRES_PASSWORD=a\nSHADOWSCORE_DASHBOARD_PASSWORD=b\n")
    services = run(program("docker-compose"), "config", "--services", cwd=tmp_path).split()
    assert set(services) == {"poll", "work", "monitor", "serve", "redis", "postgres", "phoenix"}


def test_the_notebook_runs_and_draws(tmp_path):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "examples" / "calibration.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
    assert any("Pearson 0." in output.get("text", "") for output in outputs)


@pytest.mark.parametrize("group", [(), ("alerts",), ("review",), ("golden",)])
def test_help_cuts_no_summary_short(project, group):
    listing = project(*group, "--help", COLUMNS="80").out.partition("Commands:")[2]
    assert listing
    assert "..." not in listing


def test_help_loads_no_heavy_library():
    code = "import sys, shadowscore.cli.app; print(*sys.modules)"
    assert not {"pydantic", "sqlalchemy", "openai", "scipy", "fastapi"} & set(
        run(sys.executable, "-c", code).split()
    )


@pytest.mark.parametrize("command", ["status", "run --once"])
def test_daily_commands_do_not_load_the_statistics_of_calibration(project, command):
    """scipy.stats takes a second and 60 MB, which every worker would pay."""
    project.write("traces.jsonl", [{"id": "t1", "question": "What torque?", "answer": "45 Nm."}])
    project.settings('[source]\nkind = "file"\npath = "traces.jsonl"\n[sampling]\nrate = 1')
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(
        [*PROGRAM, *command.split()], cwd=project.folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    assert " sqlalchemy.engine" in done.stderr
    assert " scipy.stats" not in done.stderr
