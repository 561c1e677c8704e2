"""Prometheus's own checker, on both daemons' metrics and on the alert rules."""
import re
import subprocess
from pathlib import Path

from web import Http, dial

ALERTS = Path(__file__).parents[2] / "etc/alerts.yml"


def promtool(*words, text=None):
    result = subprocess.run(["promtool", *words], input=text, text=True, capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_promtool_accepts_the_metrics_and_the_rules(cluster):
    cluster.ok("weight", 'quo"ted', "2")
    cluster.ctl("run", "--", "false")
    pages = [Http(dial(daemon.options["port"])).get("/metrics").text
             for daemon in (cluster.master, cluster.agents[0])]
    for page in pages:
        assert "mezzo_" in page
        promtool("check", "metrics", text=page)
    promtool("check", "rules", ALERTS)
    for name in re.findall(r"mezzo_\w+", ALERTS.read_text()):
        assert re.search(f"^{name}[{{ ]", pages[0], re.M), name
