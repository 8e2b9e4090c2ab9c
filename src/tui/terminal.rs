//! Takes over the terminal, runs the event loop, and gives the terminal back whatever happens.

use std::{
    io::{self, Write},
    process::Command,
    sync::Arc,
    task::Poll,
    time::Duration,
};

use crossterm::{
    clipboard::CopyToClipboard,
    cursor,
    event::{
        DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture, EventStream,
    },
    execute,
    terminal::{self, EnterAlternateScreen, LeaveAlternateScreen},
};
use futures::StreamExt;
use ratatui::{DefaultTerminal, Terminal, backend::CrosstermBackend};
use tokio::sync::mpsc;

use super::{
    app::{App, Start},
    config::Config,
    context::Outside,
};
use crate::{
    data::{Error, Result},
    parallel::STACK_BYTES,
    workspace::Workspace,
};

/// How long background work gets to notice that the studio is closing.
const GRACE: Duration = Duration::from_secs(3);

struct Screen(DefaultTerminal);

impl Screen {
    fn enter(mouse: bool) -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let screen = Self(Terminal::new(CrosstermBackend::new(io::stdout()))?);
        execute!(
            io::stdout(),
            EnterAlternateScreen,
            terminal::Clear(terminal::ClearType::All),
            EnableBracketedPaste
        )?;
        if mouse {
            execute!(io::stdout(), EnableMouseCapture)?;
        }
        Ok(screen)
    }
}

fn restore() {
    let _ = execute!(
        io::stdout(),
        DisableBracketedPaste,
        DisableMouseCapture,
        LeaveAlternateScreen,
        cursor::Show
    );
    let _ = terminal::disable_raw_mode();
}

impl Drop for Screen {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            restore();
        }
    }
}

pub fn open(workspace: Workspace, start: Start) -> Result<()> {
    let config = Config::read()?;
    // A worker's panic is reported on the status line, and must not take the screen with it.
    let (report, studio) = (std::panic::take_hook(), std::thread::current().id());
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().id() == studio {
            restore();
            report(panic);
        }
    }));
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .thread_stack_size(STACK_BYTES)
            .build()?;
        let outcome = runtime.block_on(event_loop(Arc::new(workspace), config, start));
        runtime.shutdown_timeout(GRACE);
        outcome
    };
    run().map_err(|cause| Error::io("cannot use the terminal", &cause))
}

async fn event_loop(workspace: Arc<Workspace>, config: Config, start: Start) -> io::Result<()> {
    let (sender, mut messages) = mpsc::unbounded_channel();
    let mouse = config.mouse;
    let mut app = App::new(workspace, config, start, tokio::runtime::Handle::current(), sender);
    let (mut screen, mut events) = (Screen::enter(mouse)?, EventStream::new());
    let mut ended = std::pin::pin!(told_to_end());
    let mut changed = true;
    while !app.is_done() {
        if changed {
            screen.0.draw(|frame| app.draw(frame))?;
        }
        changed = tokio::select! {
            event = events.next() => match event {
                Some(event) => app.event(event?),
                None => break,
            },
            Some(message) = messages.recv() => app.message(message),
            _ = &mut ended => break,
        };
        // Whatever else is waiting goes into the same frame.
        while let Ok(message) = messages.try_recv() {
            changed |= app.message(message);
        }
        while let Poll::Ready(Some(event)) = futures::poll!(events.next()) {
            changed |= app.event(event?);
        }
        while let Some(request) = app.take_outside() {
            changed = true;
            match request {
                Outside::Copy(text) => {
                    execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))?;
                    app.resume(|_| {});
                }
                Outside::Suspend => {
                    drop((events, screen));
                    #[cfg(unix)]
                    signal_hook::low_level::raise(signal_hook::consts::SIGTSTP)?;
                    (screen, events) = (Screen::enter(mouse)?, EventStream::new());
                    app.resume(|_| {});
                }
                Outside::Edit { text, extension, then } => {
                    // The reader has to stop first, or it would take the editor's keys.
                    drop((events, screen));
                    let edited = edit(&text, extension)
                        .map_err(|cause| Error::io("cannot run the editor", &cause).hint("set $EDITOR"));
                    (screen, events) = (Screen::enter(mouse)?, EventStream::new());
                    app.resume(|context| then(edited, context));
                }
            }
        }
    }
    Ok(())
}

#[cfg(unix)]
async fn told_to_end() -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut hang_up) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    tokio::select! { _ = terminate.recv() => Ok(()), _ = hang_up.recv() => Ok(()) }
}

#[cfg(not(unix))]
async fn told_to_end() -> io::Result<()> {
    std::future::pending().await
}

fn edit(text: &str, extension: &str) -> io::Result<String> {
    let mut file = tempfile::Builder::new().suffix(extension).tempfile()?;
    file.write_all(text.as_bytes())?;
    let editor = ["VISUAL", "EDITOR"]
        .iter()
        .filter_map(|name| std::env::var(name).ok())
        .find(|editor| !editor.trim().is_empty());
    let editor = editor.unwrap_or_else(|| "vi".into());
    let mut words = editor.split_whitespace();
    match Command::new(words.next().unwrap_or_default()).args(words).arg(file.path()).status()? {
        status if status.success() => std::fs::read_to_string(file.path()),
        status => Err(io::Error::other(format!("{editor} ended with {status}"))),
    }
}
