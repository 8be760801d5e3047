"""What `doctor` has found."""

from rollback_hooks.base.strings import printable
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.library.doctor import HostFinding
from rollback_hooks.library.text.layout import Cell, Paint, paragraphs, table, when

_COLOURS = {"protected": "green", "broken": "red"}


def format_findings(findings: list[HostFinding], paint: Paint) -> str:
    blocks = [_block(finding, paint) for finding in findings]
    if all(finding.status == "not installed" for finding in findings):
        # The remedy is in each host's own block, since for one without hooks it is not `install`.
        blocks.append("Not protected." if findings else "Not protected. `rollback-hooks install HOST` wires an agent.")
    return paragraphs(*blocks)


def _block(finding: HostFinding, paint: Paint) -> str:
    is_unproven = finding.status == "protected" and finding.last_event_at is None
    verdict: str = "wired, but never yet seen here" if is_unproven else finding.status
    if finding.status == "protected" and finding.advice:
        verdict += ", with a warning"
    rows: list[list[Cell]] = [["version", finding.version or "not known; it is not on the PATH, or does not tell"]]
    rows += (["wired by", abbreviate_home(path)] for path in finding.paths)
    if finding.last_event_at or finding.status == "broken":
        rows.append(["last event", when(finding.last_event_at) if finding.last_event_at else "none yet"])
    title = f"{paint(printable(finding.host), 'bold')}: {paint(verdict, _COLOURS.get(verdict, 'yellow'))}"
    advice = f"\n  {printable(finding.advice)}" if finding.advice else ""
    return f"{title}{advice}\n{table(rows, paint, indent='  ')}"
