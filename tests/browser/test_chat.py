import pytest
from playwright.sync_api import expect

from tests.support.chats import chat_trigger
from tests.support.workflows import chain, edit_fields, fail, http_post, node

HOSTILE = '<img src=x onerror="document.title=1"></p><script>document.title=1</script> **a**'


def send(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")


def speaking(name, text):
    return node(name, "respondToWebhook", {"respondWith": "text", "responseBody": text}, version=1.5)


@pytest.fixture
def messages(page):
    return page.get_by_role("log").locator("p")


def test_every_text_stays_text_and_files_go_along(page, messages, server):
    trigger = chat_trigger("page", {"title": HOSTILE, "allowFileUploads": True}, initialMessages=f"Hi\n\n{HOSTILE}")
    server.publish(chain(trigger, edit_fields("Echo", {"output": "={{ $json.chatInput }} {{ $json.files?.length }}"})))
    page.goto("/webhook/page/chat")
    page.get_by_label("Files").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"a"})
    send(page, HOSTILE)
    expect(messages).to_have_text(["Hi", HOSTILE, f"{HOSTILE} a.txt", f"{HOSTILE} 1"])
    expect(page).to_have_title(HOSTILE)
    assert page.locator("main img, main script").count() == 0


def test_a_stream_shows_as_it_comes_and_a_failure_gives_the_message_back(page, messages, server, recording_upstream):
    slow = http_post("Slow", f"{recording_upstream.url}/slow")
    trigger = chat_trigger("streams", {"responseMode": "streaming", "allowedOrigins": "https://shop.example"})
    server.publish(chain(trigger, speaking("One", "First"), slow, speaking("Two", HOSTILE), fail("private")))
    held = recording_upstream.hold("/slow")
    page.goto("/webhook/streams/chat")
    send(page, "Go")
    expect(messages).to_have_text(["Go", "First"])
    held.set()
    expect(messages).to_have_text(["Go", f"First {HOSTILE}", "Error in workflow"])
    expect(page.get_by_label("Message", exact=True)).to_have_value("Go")


def test_a_session_outlasts_a_reload_and_retracted_text_goes(page, messages, server):
    server.publish(chain(chat_trigger("resumes", {"responseMode": "streaming", "loadPreviousSession": "manually"})))
    earlier = [
        {"id": ["HumanMessage"], "kwargs": {"content": "Before"}},
        {"id": ["SystemMessage"], "kwargs": {"content": "x"}},
    ]
    lines = '{"type":"item","content":"A "}\n{"type":"item","content":"cut"}\n{"type":"retract","lines":1}\n'
    asked = []

    def answer(route):
        if not (message := route.request.post_data_json):
            return route.continue_()
        asked.append(message["sessionId"])
        if message["action"] == "loadPreviousSession":
            return route.fulfill(json={"data": earlier})
        return route.fulfill(body=lines + '{"type":"item","content":"pear"}\n')

    with page.route("**/resumes/chat", answer):
        for _ in range(2):
            page.goto("/webhook/resumes/chat")
            expect(messages).to_have_text(["Before"])
        send(page, "Fruit?")
        expect(messages).to_have_text(["Before", "Fruit?", "A pear"])
    assert asked == asked[:1] * 3
