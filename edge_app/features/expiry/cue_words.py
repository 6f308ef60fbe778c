"""The words that packs print beside a date, by what they say of it. The renderer prints the same lists."""

from typing import Literal

CueKind = Literal["use_by", "expires", "best_before", "sell_by", "production", "lot", "number"]
"""`use_by` and `sell_by` always name a day, while `expires` may name a month. `number` heads something that is no
date at all, such as an article number."""

_WORDS: dict[CueKind, str] = {
    "use_by": """
        Use by, Used by, Use before, Use until, Use or freeze by, Freeze by, Consume by, Consume before, Eat by,
        Discard after, UBD, UB, Zu verbrauchen bis, Verbrauchen bis, Verbrauchsdatum, À consommer jusqu'au,
        Consommer jusqu'au, DLC, Da consumarsi entro, Consumare entro, Te gebruiken tot, TGT, Consumir até,
        消費期限, 소비기한, 유통기한
    """,
    "expires": """
        EXP, EXPIRY, EXPIRES, EXPIRE, EXPIRATION, EXPD, EXD, EX, ED, E, Valid until, Verwendbar bis, Verfall,
        Péremption, Caducidad, Caduca, CAD, Vencimiento, Vence, VENC, VTO, Consumir antes de, Válido hasta, Scadenza,
        Scade, SCAD, Vervaldatum, Validade, Vencimento, Válido até, VAL, V, HSD, SKT,
        有效期至, 有效期, 有效日期, 到期日, 失效日期, 使用期限
    """,
    "best_before": """
        Best before, Best before end, Best by, Best if used by, Best if used before, Best when used by, Best until,
        Enjoy by, Fresh until, Good thru, Better if used by, BB, BBE, BBF, BBD, BB/MA, Before,
        Mindestens haltbar bis, Mindestens haltbar bis Ende, Haltbar bis, Mindestens, MHD,
        À consommer de préférence avant le, À consommer de préférence avant fin, À consommer avant le,
        Meilleur avant, De préférence, Consommer avant, Avant le, Avant fin, DDM, DLUO,
        Consumir preferentemente antes del, Preferentemente, Consumo preferente, Cons. pref., Antes del, Antes de,
        Da consumarsi preferibilmente entro il, Preferibilmente entro, Preferibilmente, Entro il, Entro fine, TMC,
        Ten minste houdbaar tot, Houdbaar tot, Ten minste, THT, Consumir de preferência antes de,
        賞味期限, 保质期至, 保质期, 保存期限, 此日期前最佳
    """,
    "sell_by": """
        Sell by, Sell thru, Sell until, Sell or freeze by, Display until, Display by, Pull by,
        Zu verkaufen bis, Verkaufen bis, À vendre jusqu'au, Vendre avant, Vender antes de, Vendere entro,
        Verkopen tot, Vender até
    """,
    "production": """
        MFG, MFD, MGF, MF, MFR, MAN, MANUF, Manufactured, Manufacture, Manufacturing, Production, Produced, PROD, PRO,
        PRD, PD, P, M, DOM, Made, Packed, Pack date, Packing, Packaged, Packaging, PKD, PKG, PCK, Baked, Roasted,
        Bottled, Canned, Filled, Harvested, Picked, Laid, Frozen on, Prepared, Printed, Born on, Caught, Sliced,
        Pack, Cooked, Brewed, Milled, Processed, Thawed, Opened, Shipped, Received, Delivered, Issued, Harvest, Roast,
        Hergestellt, Herstellung, Herstelldatum, Herstellungsdatum, Abgepackt, Verpackt, Abgefüllt, Produziert,
        Produktionsdatum, Packdatum, Eingefroren, Gebacken,
        Fabriqué, Fabrication, FAB, F, Emballé, Emballage, EMB, Conditionné, Produit le, Congelé, Pondu,
        Fabricado, Fabricación, Elaborado, Elaboración, ELAB, Envasado, ENV, Empacado, Producción,
        Prodotto, Produzione, Confezionato, Confezionamento, CONF,
        Geproduceerd, Productiedatum, Verpakt, Ingepakt, Verpakkingsdatum, Fabricação, Fabrico, Embalado,
        Produzido, NSX,
        製造日, 製造年月日, 製造, 加工日, 包装日, 生产日期, 生產日期, 生产, 制造日期, 제조일자, 제조, 포장일
    """,
    "lot": """
        LOT, Lot no, Lot nr, Lote, Lotto, L, LN, Batch, Batch no, BN, B.No, Charge, Ch.-B., Los-Nr, Partij, Partida,
        批号
    """,
    "number": """
        PLU, Art, Artikel, Article, Item, SKU, Ref, Code, Codigo, Cod, No, Nr, Tel, Phone, Fax, Call, EST, Plant, Reg,
        Lic, Serial, S/N, Model, Order, Store, Invoice, Ticket, ID, EAN, UPC, Price, Prix, Preis, Precio, Prezzo, Prijs,
        Total, MRP, Net wt, Weight, Qty, Size, Since, Offer ends, Sale ends, Offer valid until, PO Box, ZIP
    """,
}
CUE_WORDS = {kind: [word.strip() for word in words.split(",")] for kind, words in _WORDS.items()}

TRAILING_WORDS: dict[str, CueKind] = {
    "까지": "use_by",
    "제조": "production",
    "부터": "production",
    "製造": "production",
    "到期": "use_by",
}
"""Korean, Japanese and Chinese also put the word after the date."""

FILLER_WORDS = (
    "DATE", "DT", "ON", "END", "OF", "NO", "NR", "NUMBER", "CODE", "AM", "DATUM", "ENDE", "LE", "FIN", "DE", "DEL",
    "EL", "IL", "FINE", "OP", "EINDE", "MET", "EN", "EM", "FIM", "DO", "DD", "MM", "YY", "YYYY", "D", "M", "Y",
    "年", "月", "日", "期", "일", "자",
)  # fmt: skip
"""These may stand between a cue and its date without changing what the cue says."""
