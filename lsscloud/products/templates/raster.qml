<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>
<qgis version="3.22" styleCategories="Symbology">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" band="1" opacity="0.8" classificationMin="0" classificationMax="{{ highest }}"{% if nodata %} nodataColor="{{ nodata }}"{% endif %}>
      <rastershader>
        <colorrampshader colorRampType="{{ ramp }}" classificationMode="2" minimumValue="0" maximumValue="{{ highest }}">
          {% for value, colour, alpha, label in entries %}
          <item value="{{ value }}" color="{{ colour }}" alpha="{{ alpha }}" label="{{ label }}"/>
          {% endfor %}
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
  </pipe>
</qgis>
