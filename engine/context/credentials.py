"""A credential, as one item sees it."""

from dataclasses import replace

from engine.context.node_type import Resolver
from engine.model.credentials import Credential, signs_in
from engine.model.errors import NodeError
from engine.model.parameters import is_expression
from engine.packages.catalog import installed

OAUTH2 = "oAuth2Api"


def uses_oauth2(credential: Credential) -> bool:
    described = installed().credential_types.get(credential.type) if credential.type != OAUTH2 else None
    return OAUTH2 in (described.parents if described else [credential.type])


async def for_item(context: Resolver, credential: Credential, index: int) -> Credential:
    expressions = {name: value for name, value in credential.data.items() if is_expression(value)}
    if not expressions:
        return credential
    try:
        values = (await context.resolve(expressions, [index]))[0]
    except NodeError:  # its message may quote the credential
        raise NodeError(f'an expression in the credential "{credential.name}" failed') from None
    tokens = credential.tokens if signs_in(credential.data) else None  # each item may be another client
    return replace(credential, data={**credential.data, **values}, tokens=tokens)
