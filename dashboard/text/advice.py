"""The advice for a group of findings, in words."""

from collections.abc import Callable

from django.utils.translation import gettext as _

from dashboard.diagnosis import advice
from dashboard.text import findings
from dashboard.text.formatting import count, percent


def describe(item: advice.Advice, quote: Callable[[str], str] = str) -> str:
    """`quote` marks each part that comes from a record."""
    match item:
        case advice.Handled():
            return _(
                "Nothing is needed: your app handles this. It used %(handled)s of these %(count)s replies, "
                "so no operation failed and no money was lost. They still count in the model's own rates."
            ) % {"handled": count(item.handled), "count": count(item.count)}
        case advice.MostlyOneVersion(worst, share, better):
            source = _("%(share)s of these come from %(version)s, in %(rate)s of its attempts.")
            source %= {"share": percent(share), "version": quote(worst.version), "rate": percent(worst.rate)}
            if not better:
                return f"{source} {_('Try this traffic on another model.')}"
            pin = _("Pin %(version)s, where it is %(rate)s.")
            return f"{source} {pin % {'version': quote(better.version), 'rate': percent(better.rate)}}"
        case advice.Repairable():
            text = _("With toolvitals.init(%(option)s=True), %(share)s of them reach the app valid, with no retry.")
            text %= {"option": "rescue_text_calls" if item.rescue else "repair", "share": percent(item.share)}
            return f"{text} {_steps(item)}".rstrip()
        case advice.OtherSpelling(got, valid):
            text = _(
                "The model writes %(got)s for %(valid)s. "
                "Accept that spelling, or list the valid ones in the description."
            )
            return text % {"got": quote(got), "valid": quote(valid)}
        case advice.NotAnOption(got, options):
            return _(
                "The model writes %(got)s where the schema allows %(options)s. "
                "If that is a real choice, add it to the tool. If not, say in the description what to do instead."
            ) % {"got": quote(got), "options": quote(options)}
        case advice.NotStrict():
            text = _("None of the newest %(examples)s used strict mode. Turn it on where the provider offers it.")
            return text % vars(item)
        case advice.InLostChains():
            text = _("%(lost)s of the newest %(examples)s were in operations that never got a usable reply.")
            return text % vars(item)
        case advice.General(kind, cause):
            return findings.advice(kind, cause)


def _steps(item: advice.Repairable) -> str:
    if item.syntax and item.coercion:
        return _("It repairs the JSON, then coerces values without loss.")
    if item.coercion:
        return _("It coerces values without loss.")
    return _("It repairs the JSON.") if item.syntax else ""
