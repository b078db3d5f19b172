from playwright.sync_api import expect

from tests.console.test_trigger_form import save


def test_a_schedule_is_typed_in_the_form_and_its_next_run_is_shown(api, page):
    page.expected = ["400"]
    api.create("Mine")
    page.goto(f"{api.url}/#/triggers")
    save(page, "Mine", cron="0 2 * * 1-5", zone="Berlin", late="10m")
    zone = page.get_by_label("In the time zone")
    expect(zone).to_have_attribute("aria-invalid", "true")
    zone.fill("Europe/Berlin")
    page.keyboard.press("Enter")

    row = page.locator(".triggers tbody tr")
    expect(row).to_contain_text("Expected at 0 2 * * 1-5 (Europe/Berlin), up to 10m late")
    expect(row).to_contain_text("Next due")
    page.get_by_role("link", name="Mine").click()
    expect(page.get_by_role("dialog")).to_contain_text("Next run due")
