"""The vocabulary of each policy domain.

Roles are peers and categories are bare labels, so common sense can't stand in for the packet.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Domain:
    name: str
    title: str
    kind: str
    """The noun that covers every item."""
    roles: list[str]
    """Singular nouns whose plural adds an s."""
    verbs: list[str]
    """None of them implies another."""
    items: list[str]
    qualifiers: list[str]
    """Two adjectives that fit every item and exclude each other."""
    label: str
    """What the numbered categories are called: Tier 1, Tier 2."""
    sources: list[str]
    periods: list[str]

    @property
    def categories(self) -> list[str]:
        return [f"{self.label} {number} {self.kind}" for number in (1, 2, 3)]


def _listed(text: str) -> list[str]:
    return text.split(", ")


DOMAINS = (
    Domain(
        name="data",
        title="Data handling policy",
        kind="records",
        roles=_listed("analyst, auditor, engineer, recruiter, accountant, designer"),
        verbs=_listed("export, delete, edit, print"),
        items=_listed(
            "access logs, payroll files, customer lists, contracts, "
            "surveys, invoices, timesheets, sales reports"
        ),
        qualifiers=_listed("archived, current"),
        label="Tier",
        sources=_listed("security standard, privacy code, staff handbook"),
        periods=_listed("external audit, system migration"),
    ),
    Domain(
        name="purchasing",
        title="Purchasing policy",
        kind="equipment",
        roles=_listed("buyer, planner, architect, producer, surveyor, trainer"),
        verbs=_listed("order, lease, return, resell"),
        items=_listed(
            "laptops, monitors, printers, projectors, cameras, phones, tablets, scanners"
        ),
        qualifiers=_listed("new, refurbished"),
        label="Band",
        sources=_listed("finance manual, supplier agreement, procurement code"),
        periods=_listed("budget review, office move"),
    ),
    Domain(
        name="laboratory",
        title="Laboratory safety policy",
        kind="materials",
        roles=_listed("chemist, technician, biologist, physicist, geologist, lecturer"),
        verbs=_listed("transport, discard, relabel, order"),
        items=_listed("solvents, acids, dyes, buffers, reagents, catalysts, resins, enzymes"),
        qualifiers=_listed("opened, sealed"),
        label="Group",
        sources=_listed("safety manual, campus code, site licence"),
        periods=_listed("safety inspection, lab refit"),
    ),
    Domain(
        name="software",
        title="Change management policy",
        kind="systems",
        roles=_listed("developer, tester, operator, consultant, architect, analyst"),
        verbs=_listed("restart, patch, clone, reconfigure"),
        items=_listed(
            "databases, mail servers, firewalls, web servers, "
            "routers, gateways, caches, file servers"
        ),
        qualifiers=_listed("staging, production"),
        label="Level",
        sources=_listed("release guide, service contract, operations manual"),
        periods=_listed("recovery drill, platform upgrade"),
    ),
    Domain(
        name="museum",
        title="Collections policy",
        kind="objects",
        roles=_listed("curator, archivist, conservator, registrar, researcher, educator"),
        verbs=_listed("lend, photograph, move, clean"),
        items=_listed("maps, manuscripts, coins, paintings, textiles, fossils, prints, sculptures"),
        qualifiers=_listed("donated, purchased"),
        label="Grade",
        sources=_listed("museum charter, insurance contract, conservation code"),
        periods=_listed("special exhibition, gallery renovation"),
    ),
    Domain(
        name="warehouse",
        title="Warehouse policy",
        kind="goods",
        roles=_listed("picker, packer, driver, loader, clerk, inspector"),
        verbs=_listed("dispatch, repack, unload, stack"),
        items=_listed("batteries, paints, tyres, aerosols, mattresses, tiles, cables, adhesives"),
        qualifiers=_listed("imported, domestic"),
        label="Class",
        sources=_listed("depot manual, carrier agreement, fire code"),
        periods=_listed("stocktake, clearance sale"),
    ),
    Domain(
        name="hospital",
        title="Medicines policy",
        kind="medicines",
        roles=_listed("nurse, pharmacist, paramedic, dentist, surgeon, physician"),
        verbs=_listed("dispense, order, transfer, discard"),
        items=_listed(
            "antibiotics, sedatives, vaccines, steroids, painkillers, antivirals, statins, inhalers"
        ),
        qualifiers=_listed("generic, branded"),
        label="List",
        sources=_listed("ward protocol, pharmacy code, clinical handbook"),
        periods=_listed("supply shortage, clinical trial"),
    ),
    Domain(
        name="banking",
        title="Payments policy",
        kind="transactions",
        roles=_listed("teller, adviser, broker, underwriter, trader, cashier"),
        verbs=_listed("approve, reverse, amend, postpone"),
        items=_listed(
            "refunds, wire transfers, card payments, withdrawals, "
            "deposits, direct debits, loan payments, standing orders"
        ),
        qualifiers=_listed("domestic, foreign"),
        label="Type",
        sources=_listed("branch manual, compliance code, treasury mandate"),
        periods=_listed("regulatory review, system changeover"),
    ),
)
