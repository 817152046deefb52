"""The source of one translation unit: the text of each of its points, and its way in."""

from kernelgen import own_templates
from kernelgen.generate.kernel_template import inline_template, load_template
from kernelgen.model import Request, Signature, Target, UserError, point_text


def source(request: Request) -> str:
    library = Target(**request["library"])
    template = load_template(request["template"], request["template_paths"])
    texts = []
    for point in request["points"]:
        symbol = library.symbol(point["params"])
        texts.append(template.render(point["params"], point["spellings"], symbol))
        if request["signature"]:
            signature = Signature(**request["signature"])
            function = symbol
            if request["function"]:
                function = inline_template("function", request["function"]).render(
                    point["params"], point["spellings"], symbol
                )
            elif symbol not in texts[-1]:
                raise UserError(
                    f"{request['template']} must define the function {{{{ symbol }}}}, of type "
                    f"{signature.type} (point {point_text(point['params'])})"
                )
            texts.append(
                own_templates.render(
                    "entry.cc.j2", symbol=symbol, function=function, signature=signature
                )
            )
    return "\n".join(texts)
