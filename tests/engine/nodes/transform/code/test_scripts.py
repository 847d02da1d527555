"""What a script can use, and what becomes of what it returns."""

import base64
import hashlib

import pytest

from tests.support.nodes import error_of, file_item, items, json_of, origins, problems, run_node
from tests.support.scripts import SLEEP, code
from tests.support.workflows import node


@pytest.mark.parametrize("language", ["python", "pythonNative"])
def test_python_is_refused_by_name(language):
    (problem,) = problems(node("Code", "code", {"language": language, "pythonCode": "return []"}, version=2))
    assert "Python is not supported" in problem


async def test_errors_name_their_cause_and_their_line(runtime):
    for source, message in {
        "const a = 1;\nthrow new Error('no stock')": "no stock [line 2]",
        "function f() {\n  null.x;\n}\nf()": "Cannot read properties of null (reading 'x') [line 2]",
        "\n\nreturn [{a: 1};": "Unexpected token ';' [line 3]",
        "await 0;\n$('Nowhere').all()": '"Nowhere", which does not exist [line 2]',
        "\nrequire('fs')": "Module 'fs' is disallowed: only 'crypto' can be required [line 2]",
        "setTimeout(() => {\nthrow new Error('late') }); await new Promise(() => {})": "late [line 2]",
        "throw {get message() { throw 1 }}": "cannot be read",
        "await new Promise(() => {})": "a promise that nothing can settle",
        "const f = () => f(); f()": "Maximum call stack size exceeded",
        "items.length": "returned nothing",
        "return [1]": "must return objects",
        "return [{json: {}}, {a: 1}]": "items 0 and 1 differ in form",
        "return [{ok: false, error: 'x'}]": 'the key "ok" beside "error"',
        "return [{json: []}]": '"json" of item 0 must be an object, not []',
        "return [{json: {}, pairedItem: 'a'}]": '"pairedItem" of item 0 must be the index',
        "return [{json: {}, binary: {f: {}}}]": 'the file "f" of item 0 needs base64',
        "const a = {}; a.a = a; return a": "cannot be written as JSON",
    }.items():
        assert message in await error_of(runtime, code(source), items(1)), source


async def test_a_failed_item_ends_the_node_or_leaves_by_the_error_output(runtime):
    source = "if ($json.v === 2) throw new Error('no'); return $json"
    failed = await run_node(runtime, code(source, each=True), items(1, 2, 3))
    assert failed.error == {"message": "no [line 1]", "details": {"line": 1, "item": 1}}
    went_on = await run_node(runtime, code(source, each=True, onError="continueErrorOutput"), items(1, 2, 3))
    assert origins(went_on) == [[0, 2], [1]]


async def test_any_text_passes_through(runtime):
    given = items("\0", "\ud83d", "\n\u2028", {"__proto__": {"a": 1}})
    assert await json_of(runtime, code("return items"), given) == [item["json"] for item in given]


async def test_files_pass_through_move_and_change(runtime):
    source = """
        const [first, second] = $input.all();
        second.binary.data.data = Buffer.from('new').toString('base64');
        const read = (await helpers.getBinaryDataBuffer(0, 'data')).toString();
        return [{json: {read}, binary: {moved: first.binary.data, copied: {...first.binary.data}}}, second]"""
    (output,) = (await run_node(runtime, code(source), [file_item("one"), file_item("two")])).outputs
    contents = [{name: base64.b64decode(file["data"]) for name, file in item["binary"].items()} for item in output]
    assert contents == [{"moved": b"one", "copied": b"one"}, {"data": b"new"}]
    assert output[0]["json"] == {"read": "one"}


async def test_function_item_keeps_files(runtime):
    subject = node("Old", "functionItem", {"functionCode": "return {names: Object.keys(getBinaryData())}"})
    ((item,),) = (await run_node(runtime, subject, [file_item("one")])).outputs
    assert (item["json"], item["binary"]["data"]["data"]) == ({"names": ["data"]}, "b25l")


async def test_timers_fire_in_order_until_cleared(runtime):
    source = f"""{SLEEP}
        const log = [];
        clearTimeout(setTimeout(() => log.push('cleared'), 1));
        setTimeout(() => log.push('left over'), 1e8);
        await new Promise((done) => {{
          const id = setInterval(() => log.push('tick') > 2 && done(clearInterval(id)));
        }});
        setImmediate((word) => log.push(word), 'soon');
        await sleep(5);
        return {{log}}"""
    assert await json_of(runtime, code(source), items(1)) == [{"log": ["tick", "tick", "tick", "soon"]}]


async def test_crypto_encrypts_derives_and_signs(runtime):
    source = """
        const crypto = require('crypto');
        const key = crypto.pbkdf2Sync('word', 'salt', 10, 32, 'sha256'), iv = crypto.randomBytes(12);
        const cipher = crypto.createCipheriv('aes-256-gcm', key, iv);
        const secret = cipher.update('hé', 'utf8', 'hex') + cipher.update('llo', 'utf8', 'hex') + cipher.final('hex');
        const decipher = crypto.createDecipheriv('aes-256-gcm', crypto.createSecretKey(key), iv);
        decipher.setAuthTag(cipher.getAuthTag());
        const {publicKey, privateKey} = crypto.generateKeyPairSync('ec', {namedCurve: 'P-256'});
        const signature = crypto.createSign('sha256').update('a').sign(privateKey, 'base64');
        const pem = publicKey.export({type: 'spki', format: 'pem'});
        return {
          key: key.toString('hex'),
          text: Buffer.concat([decipher.update(secret, 'hex'), decipher.final()]).toString(),
          verified: ['a', 'b'].map((it) => crypto.createVerify('sha256').update(it).verify(pem, signature, 'base64')),
        }"""
    key = hashlib.pbkdf2_hmac("sha256", b"word", b"salt", 10).hex()
    assert await json_of(runtime, code(source), items(1)) == [{"key": key, "text": "héllo", "verified": [True, False]}]


async def test_time_passes_and_chance_varies(runtime):
    source = """
        const start = Date.now();
        while (new Date() - start < 3);
        const numbers = Array.from({length: 10000}, Math.random);
        return {numbers, tenths: new Set(numbers.map((each) => Math.floor(each * 10))).size}"""
    first, second = [(await json_of(runtime, code(source), items(1)))[0] for _ in range(2)]
    assert len({*first["numbers"], *second["numbers"]}) == 20000
    assert (first["tenths"], min(first["numbers"]) >= 0, max(first["numbers"]) < 1) == (10, True, True)
