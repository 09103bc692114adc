"""The Video and Live tabs, in a real Chromium with its fake camera."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from styleforge import stylize_video
from tests.clips import read_clip, write_clip, write_damaged_clip
from tests.web.browser import cancel, choose_files, download, open_tab, paint_clip

pytestmark = pytest.mark.browser


def test_a_clip_is_the_librarys_and_plays_with_its_sound(page, photo, tmp_path):
    def turn(stream):
        stream.set_display_rotation(90)

    source = write_clip(
        tmp_path / "my trip.mov",
        [photo(63, 47)] * 10,
        pixels="yuv444p10le",
        sounds=["pcm_s16le"],
        adjust=turn,
    )
    paint_clip(page, source)
    expect(page.locator("#film-status")).to_contain_text("steady network")
    played = page.locator("#film video").evaluate(
        """async (video) => {
          Object.assign(video, { loop: false, muted: true });
          await video.play();
          await new Promise((resolve) => video.addEventListener("ended", resolve));
          const { videoWidth, videoHeight, duration, webkitAudioDecodedByteCount: sound } = video;
          return [videoWidth, videoHeight, Math.round(10 * duration), sound > 0];
        }"""
    )
    assert played == [48, 64, 4, True]
    saved = download(page, "#save-film")
    stylize_video(source, tmp_path / "expected.mp4", "starry-night")
    assert saved.suggested_filename == "my-trip-starry-night.mp4"
    ours, expected = (
        read_clip(file).pictures for file in (saved.path(), tmp_path / "expected.mp4")
    )
    assert np.array_equal(ours, expected)


def test_what_a_clip_lost_is_shown(page, photo, tmp_path):
    paint_clip(page, write_damaged_clip(tmp_path / "damaged.mkv", photo(32, 32)))
    expect(page.locator("#film-status .status .warning")).to_contain_text(
        ["sound track", "Some frames"]
    )


def test_the_limit_is_stated_and_kept_and_a_long_job_is_cancelled(page, photo, tmp_path):
    status = page.locator("#film-status")
    open_tab(page, "Video")
    expect(page.locator("#video-panel")).to_contain_text(re.compile(r"up to \d+ seconds"))
    paint_clip(page, write_clip(tmp_path / "long.mp4", [photo(64, 48)] * 2, [0, 1, 200_000]))
    expect(status).to_contain_text("long.mp4 is longer than")
    expect(status.locator("code")).to_have_text("styleforge apply")
    paint_clip(page, write_clip(tmp_path / "slow.mp4", [photo(640, 480)] * 300))
    expect(status).to_contain_text("of 12.0 s")
    expect(status).not_to_contain_text("long.mp4")
    cancel(page)
    expect(status).to_contain_text("Stopped")
    expect(page.locator("#save-film")).to_be_disabled()


def test_the_camera_is_painted_follows_the_style_and_never_queues(page):
    page.evaluate(
        """() => {
          const { fetch } = window, open = navigator.mediaDevices.getUserMedia;
          Object.assign(window, { underWay: 0, most: 0 });
          window.fetch = async (url, options) => {
            const isFrame = String(url).startsWith("live/");
            most = Math.max(most, underWay += isFrame);
            return fetch(url, options).finally(() => underWay -= isFrame);
          };
          navigator.mediaDevices.getUserMedia = async (wishes) =>
            window.camera = await open.call(navigator.mediaDevices, wishes);
        }"""
    )

    def wait_until_shown(test):
        page.wait_for_function(
            """() => {
              const mean = new OffscreenCanvas(8, 8).getContext("2d");
              mean.drawImage(document.querySelector("#live canvas"), 0, 0, 8, 8);
              const { data } = mean.getImageData(0, 0, 8, 8);
              const [red, , blue] = [0, 1, 2].map(
                (c) => data.reduce((sum, value, i) => sum + value * (i % 4 == c), 0) / 64);
              return """
            + test
            + "; }",
            timeout=90_000,
            polling=200,
        )

    open_tab(page, "Live")
    page.locator("#live-start").dblclick()
    expect(page.locator("#live-readout")).to_contain_text(re.compile(r"\d fps.*steady network"))
    wait_until_shown("blue > red + 20")
    page.get_by_title("The Kiss").click()
    wait_until_shown("red > blue + 20")
    assert page.evaluate("most") == 1
    page.locator("#live-stop").click()
    page.wait_for_function("!camera.active")
    page.locator("#live-start").click()
    expect(page.locator("#live-readout")).to_contain_text("fps")
    open_tab(page, "Compare")
    page.wait_for_function("!camera.active")


def test_a_choice_that_cannot_be_painted_turns_the_camera_off(page, checkpoint):
    open_tab(page, "Your own style")
    choose_files(page, page.locator("#add-style"), checkpoint)
    expect(page.locator("#styles label").first).to_contain_text("candy")
    open_tab(page, "Live")
    open_tab(page, "Adjust")
    page.locator("#network").get_by_label("Steady").check()
    page.locator("#live-start").click()
    expect(page.get_by_text("candy has no network 'steady'")).to_be_visible()
    expect(page.locator("#live-stop")).to_be_disabled()


def test_a_camera_that_is_refused_is_explained(page):
    page.evaluate(
        """() => {
          navigator.mediaDevices.getUserMedia = async () => {
            throw new DOMException("Permission denied", "NotAllowedError");
          };
        }"""
    )
    open_tab(page, "Live")
    page.locator("#live-start").click()
    expect(page.locator("#live-panel .message")).to_contain_text("Allow it beside the address")
    expect(page.locator("#live-start")).to_be_enabled()
