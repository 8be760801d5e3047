"""Keep a restored config true to the repository's format on disk, which may have changed since the checkpoint."""

from rollback_hooks.base.errors import RefusedError

_VERSION = "core.repositoryformatversion"
_REF_STORAGE = "extensions.refstorage"
_OBJECT_FORMAT = "extensions.objectformat"


def have_the_same_ref_format(now: dict[str, str], then: dict[str, str]) -> bool:
    return now.get(_REF_STORAGE, "files") == then.get(_REF_STORAGE, "files")


def refuse_another_object_format(folder: str, now: dict[str, str], then: dict[str, str]) -> None:
    format_now, format_then = (settings.get(_OBJECT_FORMAT, "sha1") for settings in (now, then))
    if format_now != format_then:
        raise RefusedError(
            f"{folder} now uses {format_now}, and used {format_then} then. "
            "Move that folder aside, and --git brings back all of it."
        )


def settings_to_carry_over(now: dict[str, str], then: dict[str, str]) -> dict[str, str | None]:
    """Return the settings to change in the old config, so that it keeps the present ref format and extensions."""
    wanted: dict[str, str | None] = {key: value for key, value in now.items() if key not in then}
    if not have_the_same_ref_format(now, then):
        wanted[_REF_STORAGE] = now.get(_REF_STORAGE)
    if now.get(_VERSION, "0") > then.get(_VERSION, "0"):
        wanted[_VERSION] = now[_VERSION]
    return wanted
