"""Form Trigger, and the Form node that adds pages to it."""

from engine.nodes.triggers.forms.page import FormPage
from engine.nodes.triggers.forms.trigger import FormTrigger

NODE_TYPES = [FormTrigger(), FormPage()]
