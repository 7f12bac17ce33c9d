// Package browsertest drives the dashboard in a real Chromium, by the keyboard.
//
// Any uncaught error or breach of a page's policy fails the test.
package browsertest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/drover-fleet/drover/internal/testenv"
)

// Window is one window of a browser.
type Window struct {
	t   testing.TB
	ctx context.Context
}

// Start starts a browser with a profile of its own.
func Start(t testing.TB) Window {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Chromium(t)), chromedp.WindowSize(1280, 800), chromedp.WSURLReadTimeout(testenv.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-features", "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI,AutofillServerCommunication"))
	ctx, end := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(end)
	return open(ctx, t)
}

// Another opens a second window of the same browser, which stays in view beside the first.
func (w Window) Another() Window { return open(w.ctx, w.t, chromedp.WithNewWindow(true)) }

func open(parent context.Context, t testing.TB, options ...chromedp.ContextOption) Window {
	t.Helper()
	ctx, closeWindow := chromedp.NewContext(parent, options...)
	var mu sync.Mutex
	var faults []string
	t.Cleanup(func() {
		closeWindow()
		mu.Lock()
		defer mu.Unlock()
		if len(faults) > 0 {
			t.Errorf("the browser reports:\n%s", strings.Join(faults, "\n"))
		}
	})
	testenv.NoError(t, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, fmt.Sprint(e.ExceptionDetails))
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				faults = append(faults, e.Entry.Text)
			}
		}
	}))
	return Window{t, ctx}
}

// Do fails the test if the action does.
func (w Window) Do(action chromedp.Action[chromedp.Void]) {
	w.t.Helper()
	Get(w, action)
}

// Get returns the action's result.
func Get[T any](w Window, action chromedp.Action[T]) T {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.ctx, 2*testenv.Patience)
	defer cancel()
	return testenv.Must(chromedp.Run(ctx, action))(w.t)
}

// Eval returns an expression's value, once any promise has settled.
func Eval[T any](w Window, expression string) T {
	w.t.Helper()
	return Get(w, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Open loads an address.
func (w Window) Open(url string) {
	w.t.Helper()
	w.Do(chromedp.Navigate(url))
}

// Visit goes to a page of the dashboard, such as "runs/ID", and waits until all of it is drawn.
func (w Window) Visit(page string) {
	w.t.Helper()
	w.Await(`document.querySelector("#me")?.textContent`)
	Eval[bool](w, fmt.Sprintf(`location.hash === %[1]s || new Promise(done => {
		addEventListener("hashchange", () => done(true), {once: true});
		location.hash = %[1]s;
	})`, quote("#/"+page)))
	w.Await(`!document.querySelector("main [aria-busy]")`)
}

// Await waits until an expression is true, also across a change of page.
func (w Window) Await(expression string) {
	w.t.Helper()
	held := false
	defer func() {
		if !held {
			text, _ := chromedp.Run(w.ctx, chromedp.Evaluate[string]("location.hash + '\\n' + document.body.innerText"))
			w.t.Logf("the page is:\n%.3000s", text)
		}
	}()
	testenv.Eventually(w.t, expression, func() bool {
		held, _ = chromedp.Run(w.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return held
	})
}

func quote(text string) string {
	encoded, _ := json.Marshal(text) // A string always encodes.
	return string(encoded)
}

func having(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].some(e => e.textContent.includes(%s))", quote(selector), quote(text))
}

// See waits until an element that matches the selector has each of the texts.
func (w Window) See(selector string, texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		w.Await(having(selector, text))
	}
}

// SeeNo waits until none has the text.
func (w Window) SeeNo(selector, text string) {
	w.t.Helper()
	w.Await("!" + having(selector, text))
}

// Press uses the link, button or summary with that label: in the open dialog, if there is one.
func (w Window) Press(label string) {
	w.t.Helper()
	w.PressIn("body", label)
}

// PressIn looks only within the elements that match the selector. What the Tab key does not reach cannot be pressed.
func (w Window) PressIn(selector, label string) {
	w.t.Helper()
	w.Await(fmt.Sprintf(`[...document.querySelectorAll(%s)].flatMap(e => [...e.querySelectorAll("a, summary, button:not([aria-busy])")])
		.some(e => e.firstChild && [e.textContent, e.firstChild.textContent].includes(%s) && e.tabIndex >= 0 && (e.focus(), e === document.activeElement))`, quote(selector), quote(label)))
	w.Key(kb.Enter)
}

// Confirm presses a button of the open dialog, and waits until that has closed.
func (w Window) Confirm(label string) {
	w.t.Helper()
	w.PressIn("dialog", label)
	w.Await(`!document.querySelector("dialog")`)
}

// Fill types in place of what a field holds.
func (w Window) Fill(name, text string) {
	w.t.Helper()
	w.Await(fmt.Sprintf(`[...document.getElementsByName(%s)].some(e => (e.focus(), e.select?.(), e === document.activeElement))`, quote(name)))
	w.Key(text)
}

// Key types keys.
func (w Window) Key(keys string) {
	w.t.Helper()
	w.Do(chromedp.KeyEvent(keys))
}

// DownloadTo has downloads saved in a folder.
func (w Window) DownloadTo(dir string) {
	w.t.Helper()
	w.Do(chromedp.Func(func(ctx context.Context, t *chromedp.Target) error {
		_, err := cdp.Call(ctx, t, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir})
		return err
	}))
}

// CopyCookiesTo gives another browser the cookies of the open page, those that no script can read too.
func (w Window) CopyCookiesTo(other Window) {
	w.t.Helper()
	var got network.GetCookiesResult
	w.Do(chromedp.Func(func(ctx context.Context, t *chromedp.Target) (err error) {
		got, err = cdp.Call(ctx, t, network.GetCookies, network.GetCookiesParams{})
		return err
	}))
	for _, c := range got.Cookies {
		other.Do(chromedp.Func(func(ctx context.Context, t *chromedp.Target) error {
			_, err := cdp.Call(ctx, t, network.SetCookie, network.SetCookieParams{Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path})
			return err
		}))
	}
}

// Violations returns what axe finds serious or critical on the page.
func (w Window) Violations() []string {
	w.t.Helper()
	if !Eval[bool](w, `"axe" in window`) {
		source, err := exec.Command(testenv.Need(w.t, "node"), "-e", `process.stdout.write(require("axe-core").source)`).Output()
		if err != nil {
			testenv.Lack(w.t, "axe-core on NODE_PATH")
		}
		Eval[bool](w, string(source)+"; true")
	}
	return Eval[[]string](w, `axe.run({resultTypes: ["violations"], preload: false}).then(({violations}) => violations
		.filter(v => ["serious", "critical"].includes(v.impact))
		.map(v => v.id + ": " + v.nodes.slice(0, 3).map(n => n.html.slice(0, 200) + " " + n.failureSummary).join("\n")))`)
}
