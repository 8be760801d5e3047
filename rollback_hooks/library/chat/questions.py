"""Ask a person in a chat what a restore has to know, and then carry it out."""

from collections.abc import Callable
from dataclasses import replace

from rollback_hooks.base.errors import ConflictError, GitError
from rollback_hooks.base.strings import printable, summarize_names
from rollback_hooks.base.system.paths import abbreviate_home
from rollback_hooks.library.chat.messages import ChatReply, ChatRequest, Question
from rollback_hooks.library.text.layout import paragraphs
from rollback_hooks.library.text.restores import format_plan
from rollback_hooks.restore.records import RestoreOptions
from rollback_hooks.restore.results import RestoreResult

Restore = Callable[[RestoreOptions], RestoreResult]

MISTAKE_OR_NOT = Question(
    "Take this back? A mistake is logged, so that the agent does not repeat it.",
    {"Yes, it was a mistake": "--mistake", "Yes, I changed my mind": "--no-fault"},
)


def plan_for(request: ChatRequest, restore: Restore) -> tuple[RestoreResult, RestoreOptions]:
    """Return the plan for the answers so far, and the options that carry it out.

    The work's changes in git go back with its files, unless later work in git stands in their way.
    """
    answers, is_no_fault = request.answers, "--no-fault" in request.answers
    options = RestoreOptions(
        chat=request.sessions,
        git=request.command != "redo",
        keeps_uncertain="--keep-uncertain" in answers,
        force="--force" in answers,
        skip_conflicts="--skip-conflicts" in answers,
        databases="--databases" in answers,
        no_fault=is_no_fault,
        reason=None if is_no_fault or request.command == "redo" else request.reason or None,
    )
    try:
        plan = restore(replace(options, dry_run=True))
        # Only the conflicts in git are left when those in files are skipped.
        of_git = replace(options, dry_run=True, force=False, skip_conflicts=True)
        if not (options.git and (plan.conflicts or options.force) and restore(of_git).conflicts):
            return plan, options
    except GitError:
        pass
    options = replace(options, git=False)
    return restore(replace(options, dry_run=True)), options


def open_questions(request: ChatRequest, plan: RestoreResult, last: Question | None) -> list[Question]:
    """Return what the person has yet to decide, ending with `last`. A plan that is refused anyway raises none."""
    if plan._refusal and not isinstance(plan._refusal, ConflictError):
        return []
    questions = []
    if uncertain := _names([change.path for change in plan.changes if change.uncertain and change.change != "added"]):
        questions.append(
            Question(
                f"You may have changed {uncertain} yourself while the agent worked. If you did not, take it back too.",
                {"Keep it": "--keep-uncertain", "Take it back too": "--take-uncertain"},
            )
        )
    if conflicts := _names([conflict.path for conflict in plan.conflicts]):
        questions.append(
            Question(
                f"Later edits are in the way in {conflicts}. Keep them?",
                {"Keep them": "--skip-conflicts", "Overwrite them": "--force"},
            )
        )
    if databases := _names([skipped.path for skipped in plan.skipped if skipped.reason == "later-writes"]):
        questions.append(
            Question(
                f"There have been later writes to {databases}. Keep them?",
                {"Keep them": "--keep-databases", "Discard them": "--databases"},
            )
        )
    questions += [last] if last and (questions or plan.changes or plan.git or plan.databases) else []
    return [question for question in questions if set(question.choices.values()).isdisjoint(request.answers)]


def _names(paths: list[str]) -> str:
    return summarize_names(list(map(abbreviate_home, paths)))


def ask(request: ChatRequest, plan: RestoreResult, questions: list[Question]) -> ChatReply:
    """Return the plan with the first question for a dialog, or else with the words that answer them all."""
    if request.can_ask:
        return ChatReply(format_plan(plan), questions[0])
    lines = ["Nothing has been changed yet."]
    if not request.can_answer:
        command = "undo --turn" if request.command == "undo" else request.command
        advice = (
            f"This chat cannot pass on an answer. Run `rollback-hooks {command}` or `rollback-hooks ui` in a terminal."
        )
        return ChatReply(paragraphs(format_plan(plan), *lines, *(question.text for question in questions), advice))
    for question in questions:
        lines += [question.text, *(f"  {word}  {label}" for label, word in question.choices.items())]
    first_choices = [next(iter(question.choices.values())) for question in questions]
    example = printable(" ".join([f"/{request.command}", *request.answers, *first_choices, request.reason]).strip())
    return ChatReply(paragraphs(format_plan(plan), "\n".join(lines), f"Send your choice like this: {example}"))
