"""Which redirects end at a page that stands in for the work."""

import pytest
from yarl import URL

from quzenixd.host.dead_ends import is_back_at_the_front, kind_of

SITE = URL("https://shop.example.org")
ENDS = {
    "maintenance": """
        /maintenance.html /maintenance /Maintenance/ /maintenance/index.html /system/maintenance.html /de/maintenance
        /shop/maintenance.html /app_offline.htm /under-maintenance /cron/maintenance_mode /maintenance.php?from=/cron
        //maintenance.example.org/ /app/maintenance /index.php?page=maintenance /?view=offline /index.php/maintenance
        /maintenance/acme /maintenance/cron/export /de/maintenance/acme""",
    "sign_in": """
        /login /index.php?page=login /session/new /sessions/new /auth /auth/ /unauthorized /de/authenticate
        /auth/realms/acme/protocol/openid-connect/auth /adfs/ls/?SAMLRequest=x /idp/profile/Redirect?SAMLRequest=x
        /if/flow/default-authentication-flow/?next=/ /gate?next=/cron/export /login/ /login/index.php /sso/start
        /saml/in?samlrequest=x /oauth2/start /oauth2/authorization/acme /#/login /app/#!/signin
        /login/acme /signin/acme /login.php/x /auth/realms/x /login/cron/export /en/login/acme /wp-signup.php""",
    "error_page": """
        /index.php?route=error/not_found /error /error.html /Home/Error /404 /404.html /errors/503.html /50x.html /Error.aspx?aspxerrorpath=/cron/export
        /not-found /error_pages/500 /error404.php /cron/error /AccessDenied
        /error/tenant_unknown /tenant-not-found /wp-admin/install.php /core/install.php""",
    "parking": "/cgi-sys/suspendedpage.cgi /cgi-sys/defaultwebpage.cgi /lander /account/suspended /suspended/acme /billing/expired /trial-expired /parked //www.hugedomains.com/a.cfm",
    None: """
        / /cron/export/ /en/cron/export /done?error=0 /orders/404 /jobs/503 /invoices/500.html /tasks/maintenance /500.csv
        /maintenance/run /reports/errors /logs/error.log /error-report.html /cron/prune-errors /garages/parking /download
        /index.php?page=404 /index.php?page=done /search?page=maintenance /?q=maintenance
        /#/done /done#login /oauth2/start/report /sessions /orders/new /sessions/17 /reports/auth /logins /reports/login/export /done?next=/cron/prune
        /users/suspended /sync/offline /up //maintenance.example.org/cron/export //www.example.org/ //sedo.example.org/""",
}


@pytest.mark.parametrize(("end", "kind"), [(end, kind) for kind, ends in ENDS.items() for end in ends.split()])
def test_where_a_redirect_of_an_export_ends(end, kind):
    assert kind_of(SITE / "cron/export", SITE.join(URL(end))) == kind


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("/maintenance", "/maintenance/"),
        ("/cron.php?task=maintenance", "/maintenance.php"),
        ("/index.php?page=maintenance", "/index.php?page=maintenance&done=1"),
        ("/run-maintenance", "/maintenance"),
        ("/maintenance-mode", "/en/maintenance-mode"),
        ("http://parking.example.org/", "https://parking.example.org/"),
    ],
)
def test_a_word_of_the_jobs_own_address_is_no_sign(start, end):
    assert kind_of(SITE.join(URL(start)), SITE.join(URL(end))) is None


@pytest.mark.parametrize(
    ("start", "kind"),
    [("/cron/maintenance", "maintenance"), ("/cron?task=maintenance", "maintenance"), ("/old/maintenance.html", None)],
)
def test_a_static_page_does_no_work_whatever_the_job_is_called(start, kind):
    assert kind_of(SITE.join(URL(start)), SITE / "maintenance.html") == kind


@pytest.mark.parametrize(
    ("start", "end", "is_back"),
    [
        ("/acme/cron", "/", True),
        ("/cron.php?key=1", "//www.example.org/en/", True),
        ("/acme/cron", "/index.php", True),
        ("/acme/cron", "/?cron=done", False),
        ("/acme/cron", "/#/done", False),
        ("/acme/cron", "/up", False),
        ("/index.html", "/", False),
        ("/", "/de/", False),
        ("/de/", "/", False),
    ],
)
def test_a_site_sends_an_unknown_path_to_its_front_page(start, end, is_back):
    assert is_back_at_the_front(SITE.join(URL(start)), SITE.join(URL(end))) == is_back


@pytest.mark.parametrize(
    ("end", "kind"),
    [
        ("/acme/maintenance", "maintenance"),
        ("/acme/offline/", "maintenance"),
        ("/acme/suspended", "parking"),
        ("/acme/503.html", "error_page"),
        ("/acme/errors/500", "error_page"),
        ("/acme/404", None),
        ("/acme/tasks/maintenance", None),
    ],
)
def test_a_tenants_folder_has_its_own_pages(end, kind):
    assert kind_of(SITE / "acme/cron/export", SITE.join(URL(end))) == kind
