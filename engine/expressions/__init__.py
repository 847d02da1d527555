"""Parameters that start with `=`, evaluated against an execution."""

from engine.expressions.evaluator import DateText, EvaluationOptions, Evaluator, Resolved
from engine.expressions.scope import Memo, Scope
from engine.model.javascript import UNDEFINED

__all__ = ["UNDEFINED", "DateText", "EvaluationOptions", "Evaluator", "Memo", "Resolved", "Scope"]
