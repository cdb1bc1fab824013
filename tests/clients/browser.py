"""Headless Chromium, driven over the DevTools protocol on a pair of pipes."""

import base64
import json
import os
import select
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Self

from tools.scripts.processes import ToolError

PATIENCE_S = 60
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
]
# Gives the expression's value once it is true, looking again whenever the page changes.
UNTIL = """new Promise((resolve) => {
  const find = (selector, text = "") =>
    [...document.querySelectorAll(selector)].find((each) => each.textContent.includes(text) && !each.disabled);
  const look = () => {
    const value = %s;
    if (value) resolve(value), observer.disconnect();
  };
  const observer = new MutationObserver(look);
  observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
  look();
})"""


class Browser:
    """One tab. `complaints` has its uncaught exceptions and what its content security policy blocked."""

    def __enter__(self) -> Self:
        program = shutil.which("chromium")
        if program is None:
            raise ToolError("chromium is not on PATH.")
        self.complaints: list[str] = []
        self.directory = Path(tempfile.mkdtemp(prefix="understudy-browser-"))
        # Chromium refuses to run its sandbox as root.
        flags = [*FLAGS, f"--user-data-dir={self.directory}/profile", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._unread = b""
        self._last_id = 0
        self._session: dict[str, str] = {}
        try:
            self.send(
                "Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.directory), eventsEnabled=True
            )
            tab = self.send("Target.createTarget", url="about:blank")
            self._session = self.send("Target.attachToTarget", **tab, flatten=True)
            for domain in ("Page", "Runtime", "Log"):
                self.send(f"{domain}.enable")
            self.resize(1400, 900)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        # It quits when its pipe closes.
        try:
            self._process.communicate(timeout=PATIENCE_S)
        finally:
            self._process.kill()
            shutil.rmtree(self.directory, ignore_errors=True)

    def send(self, method: str, **parameters: object) -> Any:
        self._last_id += 1
        call = {"id": self._last_id, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(call).encode() + b"\0")
        reply = self._await(lambda message: message.get("id") == self._last_id)
        if "error" in reply:
            raise ToolError(f"{method}: {reply['error']}")
        return reply["result"]

    def _await(self, is_wanted) -> Any:
        deadline = time.monotonic() + PATIENCE_S
        while True:
            while b"\0" not in self._unread:
                readable, _, _ = select.select([self._process.stdout], [], [], max(0, deadline - time.monotonic()))
                if not readable:
                    raise TimeoutError
                if not (chunk := self._process.stdout.read(1 << 20)):
                    raise ToolError("Chromium has exited.")
                self._unread += chunk
            text, _, self._unread = self._unread.partition(b"\0")
            message = json.loads(text)
            is_blocked = message.get("params", {}).get("entry", {}).get("source") == "security"
            if is_blocked or message.get("method") == "Runtime.exceptionThrown":
                self.complaints.append(text.decode())
            if is_wanted(message):
                return message

    def open(self, url: str) -> None:
        self.send("Page.navigate", url=url)
        self.until(f"location.href.startsWith({json.dumps(url)})")

    def resize(self, width: int, height: int) -> None:
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def evaluate(self, expression: str) -> Any:
        reply = self.send("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        if "exceptionDetails" in reply:
            raise ToolError(f"{expression}: {reply['exceptionDetails']}")
        return reply["result"].get("value")

    def until(self, expression: str) -> Any:
        """It may use `find(SELECTOR, TEXT)`, which gives the first such element that holds the text and is enabled."""
        try:
            return self.evaluate(UNTIL % expression)
        except TimeoutError:
            page = self.evaluate("document.body.innerText")
            raise AssertionError(f"Never true: {expression}\n{self.complaints}\n{page}") from None

    def text(self, selector: str, holding: str = "") -> str:
        return self.until(f"find({json.dumps(selector)}, {json.dumps(holding)})?.textContent")

    def press(self, selector: str, holding: str = "") -> None:
        """Uses the keyboard, so that what cannot take the focus fails."""
        self._focus(selector, holding)
        for kind, text in (("keyDown", "\r"), ("keyUp", "")):
            self.send("Input.dispatchKeyEvent", type=kind, key="Enter", windowsVirtualKeyCode=13, text=text)

    def type(self, selector: str, text: str) -> None:
        self._focus(selector)
        self.evaluate("document.activeElement.select()")
        self.send("Input.insertText", text=text)

    def download(self, selector: str, holding: str) -> str:
        self.press(selector, holding)
        self._await(lambda message: message.get("params", {}).get("state") == "completed")
        return next(path for path in self.directory.iterdir() if path.is_file()).read_text()

    def screenshot(self) -> bytes:
        return base64.b64decode(self.send("Page.captureScreenshot")["data"])

    def _focus(self, selector: str, holding: str = "") -> None:
        found = f"find({json.dumps(selector)}, {json.dumps(holding)})"
        self.until(f"({found}?.focus(), {found} === document.activeElement)")
