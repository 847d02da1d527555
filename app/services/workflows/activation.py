"""What publishing a workflow switches on. Pure, so it can be checked before anything is written."""

from dataclasses import dataclass, field

from app.services.workflows.trigger_rules import trigger_rules
from engine.context.node_type import WorkflowCaller
from engine.context.triggers.called import CalledTrigger
from engine.context.triggers.listening import ListeningTrigger
from engine.context.triggers.scheduled import ScheduledTrigger
from engine.inbound.hooks import HookTrigger
from engine.inbound.triggers import Route, WebhookTrigger
from engine.model.errors import InvalidWorkflow, NodeError
from engine.model.problems import Problem
from engine.model.workflow import Node, Workflow
from engine.nodes.registry import nodes_of_kind
from engine.nodes.triggers.manual import ManualTrigger
from engine.run.check import check_workflow
from scheduler.recurrence import InvalidRecurrence
from scheduler.schedules import Definition


class NoTrigger(InvalidWorkflow):
    """The workflow has no trigger. Nothing else is wrong, so it can be run by hand."""


@dataclass
class Activation:
    routes: dict[Route, str] = field(default_factory=dict)  # to the node's name
    rules: dict[str, list[Definition]] = field(default_factory=dict)  # by the node's key
    listeners: list[Node] = field(default_factory=list)
    has_hooks: bool = False  # at third parties
    sub_workflows: dict[str, str] = field(default_factory=dict)  # ids that must be published, to a node that calls them


def activation_of(workflow: Workflow, default_timezone: str, *, scheduled: bool = False) -> Activation:
    """`scheduled` says that a schedule starts it, for which a Manual Trigger is enough."""
    if problems := [problem for problem in check_workflow(workflow) if problem.prevents_running]:
        raise InvalidWorkflow(problems)
    activation = Activation(listeners=[node for node, _ in nodes_of_kind(workflow, ListeningTrigger)])
    activation.has_hooks = any(nodes_of_kind(workflow, HookTrigger))
    for node, webhook in nodes_of_kind(workflow, WebhookTrigger):
        for route in webhook.routes(node):
            other = activation.routes.setdefault(route, node.name)
            if other != node.name:
                clash = f'node "{other}" also listens to {route.method} {route.path}'
                problems.append(Problem("invalid", clash, node.name))
    for node, timer in nodes_of_kind(workflow, ScheduledTrigger):
        try:
            activation.rules[node.key] = trigger_rules(workflow, node, timer, default_timezone)
        except NodeError as error:
            problems.append(error.as_problem(node.name))
        except InvalidRecurrence as error:
            problems.append(Problem("invalid", str(error), node.name))
    for node, caller in nodes_of_kind(workflow, WorkflowCaller):
        if workflow_id := caller.fixed_workflow_id(node):
            activation.sub_workflows[workflow_id] = node.name
    has_trigger = activation.routes or activation.rules or activation.listeners
    by_schedule = scheduled and any(nodes_of_kind(workflow, ManualTrigger))
    if not (problems or has_trigger or by_schedule or any(nodes_of_kind(workflow, CalledTrigger))):
        raise NoTrigger(
            [
                "the workflow has no trigger that starts it by itself, such as a Webhook or a Schedule Trigger; "
                "to start it on request, give it an Execute Workflow Trigger"
            ]
        )
    if problems:
        raise InvalidWorkflow(problems)
    return activation


def is_manual_only(workflow: Workflow, default_timezone: str) -> bool:
    """Whether it has a Manual Trigger and nothing that would start it. Raises InvalidWorkflow if it cannot run."""
    if not any(nodes_of_kind(workflow, ManualTrigger)):
        return False
    try:
        activation_of(workflow, default_timezone)
    except NoTrigger:
        return True
    return False
